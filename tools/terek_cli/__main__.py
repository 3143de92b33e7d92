from terek_cli.main import run

run()
