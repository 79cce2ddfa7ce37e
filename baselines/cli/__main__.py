from coplay.baselines.cli import main

main(prog_name="coplay")
