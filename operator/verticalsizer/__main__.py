from verticalsizer.cli.main import app

app(prog_name="verticalsizer")
