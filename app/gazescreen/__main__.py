import multiprocessing

from gazescreen.cli import main

if __name__ == "__main__":
    multiprocessing.freeze_support()  # in a bundle, a worker starts as this same program
    main()
