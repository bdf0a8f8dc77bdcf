def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a few minutes' worth of cells")
    parser.addoption("--gpu", action="store_true", help="the GPU's cells, and no others")
