from speedirt.cli import run

run()
