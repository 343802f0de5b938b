# Each target sets up its environment under .envs/. Choose another with, say, `make test ENV=onedl`.
ENV = mmrotate
PYTHON = .envs/$(ENV)/bin/python
READY = .envs/$(ENV)/.ready
DEMO = configs/demo/tiny-retinanet.py
export PYTHONNOUSERSITE = 1

.PHONY: test demo lint benchmark

test: $(READY)
	$(PYTHON) -m pytest $(TESTS)

demo: $(READY)
	$(PYTHON) tools/draw_demo_data.py data/demo
	$(PYTHON) tools/train.py $(DEMO) --work-dir work_dirs/demo
	$(PYTHON) tools/test.py $(DEMO) work_dirs/demo/epoch_12.pth --work-dir work_dirs/demo --out work_dirs/demo/results.pkl
	@echo "The report is $$(ls -t work_dirs/demo/*/falsealarm_test.html | head -n 1)"

lint: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

benchmark: $(READY)
	$(PYTHON) tools/benchmark.py

$(READY): pyproject.toml tools/make_env.py
	python3 tools/make_env.py $(ENV)
	touch $@
