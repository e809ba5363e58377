from vlm_nav.cli import main

main()
