"""What a report says, for the window and the PDF alike."""
