from gazescreen.cli import main

main()
