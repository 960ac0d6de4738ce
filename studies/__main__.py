"""`python -m studies NAME`."""

from cyclopts import App

from studies import calibration, coverage, rounding, stress

app = App(name="studies", help="Simulation studies of twopart's accuracy.")
app.command(stress.run, name="stress")
app.command(coverage.run, name="coverage")
app.command(rounding.run, name="rounding")
app.command(calibration.run, name="calibration")

if __name__ == "__main__":
    app()
