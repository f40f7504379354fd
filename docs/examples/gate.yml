name: svdcl gate
on: pull_request
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12", cache: pip}
      - run: pip install -r requirements.txt  # which lists svdcl
      - run: svdcl run --config suite.yaml --out new
      - run: svdcl compare new --baseline baseline.jsonl.gz | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash  # so that a failure passes through the pipe
