from vlm_nav.cli import main

if __name__ == "__main__":  # a benchmark's child processes import this module too
    main()
