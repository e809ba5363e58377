from sae_perception.cli import main

main()
