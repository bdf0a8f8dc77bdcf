def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a few minutes' worth of cells")
