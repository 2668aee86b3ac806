from tercet_trainer.cli import main

main()
