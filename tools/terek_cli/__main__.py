from terek_cli.main import main

main(prog_name="terek")
