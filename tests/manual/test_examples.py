from examples import leisure_ml, tv_bayes


def recovers(table):
    return table["covered"].mean() > 0.85 and table["errors_off"].abs().max() < 3.5


def test_the_likelihood_paper(tmp_path):
    table = leisure_ml.analyse(tmp_path, subjects=250)
    assert len(table) == 39
    assert recovers(table)
    written = {"table1.csv", "figure1.png", "table2.csv", "tables3and4.docx", "report.html"}
    assert {file.name for file in tmp_path.iterdir()} == written


def test_the_bayesian_paper(tmp_path):
    table = tv_bayes.analyse(tmp_path, subjects=200, draws=400)
    assert len(table) == 49
    assert recovers(table)
    written = {"table1.docx", "figure1.png", "figure2.png", "tables2and3.docx", "trace.png", "autocorrelation.png"}
    assert {file.name for file in tmp_path.iterdir()} == written
