#!/usr/bin/env bash
# Rebuild the tables and figures here from their records. From the project's root:
#   tables/rebuild.sh [NAME ...]           render only; takes seconds
#   tables/rebuild.sh --run [NAME ...]     first do the runs, in results/NAME, and keep their records
# The runs look for cifar10-subset.npz, svhn-subset.npz and cifar10-images/ in SVDCL_DATA_DIR.
set -euo pipefail
train=false
if [[ ${1:-} == --run ]]; then train=true && shift; fi
wanted=" $* "
cifar=(--dataset "${SVDCL_DATA_DIR:-.}/cifar10-subset.npz")
svhn=(--dataset "${SVDCL_DATA_DIR:-.}/svhn-subset.npz")
subsets=("${cifar[@]}" "${svhn[@]}")
all=(--dataset fashion-mnist --dataset mnist --dataset notmnist "${subsets[@]}")

# runs NAME FLAGS...: the runs behind records/NAME.jsonl.gz. Some tuning runs diverge, which gives status 1.
runs() {
    name=$1 && shift
    if $train && [[ $wanted == "  " || $wanted == *" $name "* ]]; then
        svdcl run --out "results/$name" "$@" >/dev/null || [[ $? == 1 ]]
        svdcl compare "results/$name" --pack "tables/records/$name.jsonl.gz" >/dev/null
    fi
}
# show FILE FLAGS...: a table of the latest NAME's records.
show() {
    file=$1 && shift
    if [[ $wanted == "  " || $wanted == *" $name "* ]]; then
        svdcl compare "tables/records/$name.jsonl.gz" --format markdown "$@" >"tables/$file"
    fi
}

runs table1 --config lamers-table1
show table1.md --published --plot tables/table1.png
show table1.tex --format latex
show table1-details.md --details
runs main-job-cpu --dataset mnist --method agem-svd --method agem:buffer=matched --device cpu
show main-job-cpu.md --plot tables/main-job-cpu.png
runs notmnist-epochs --config tables/suites/notmnist-epochs.yaml
show notmnist-epochs.md --published
runs table2-reduced --config tables/suites/table2-reduced.yaml "${all[@]}"
show table2-reduced.md
runs table3-reduced --config tables/suites/table3-reduced.yaml "${all[@]}"
show table3-reduced.md
runs table4-reduced --config tables/suites/table4-reduced.yaml "${cifar[@]}"
show table4-reduced.md
runs remaining-combinations --config tables/suites/remaining-combinations.yaml
show remaining-combinations.md --details
runs remaining-svhn --config tables/suites/remaining-svhn.yaml "${svhn[@]}"
show remaining-svhn.md --details

runs frontier --config frontier
show frontier.md --frontier tables/frontier.png
show frontier.tex --format latex
runs frontier-agem --config frontier-agem
show frontier-agem.md --frontier tables/frontier-agem.png
runs frontier-class --config frontier --split class
show frontier-class.md --frontier tables/frontier-class.png
runs frontier-colour --config frontier "${subsets[@]}"
show frontier-colour.md --frontier tables/frontier-colour.png
runs svhn-jpeg --config tables/suites/svhn-jpeg.yaml "${svhn[@]}"
show svhn-jpeg.md
runs cnn-fashion --config tables/suites/cnn.yaml --dataset fashion-mnist --budget 40035
show cnn-fashion.md --against compact
runs cnn-more-seeds --config tables/suites/cnn-more-seeds.yaml
show cnn-more-seeds.md
runs cnn-cifar10-subset --config tables/suites/cnn.yaml "${cifar[@]}" --budget 156723 --epochs 2 --seeds 3
show cnn-cifar10-subset.md --against compact

runs buzzega-fashion --config buzzega-fashion
show buzzega-fashion.md --published
show buzzega-fashion.tex --format latex
runs buzzega-ablation --config buzzega-ablation --dataset fashion-mnist
show buzzega-ablation.md --published
runs buzzega-regularisers --config buzzega-regularisers
show buzzega-regularisers.md --published
runs derpp-mnist --config derpp-mnist
show derpp-mnist.md --published
runs class-il-generators --config class-il-generators
show class-il-generators.md
runs tricks-cifar10-subset --config tables/suites/tricks-cifar10-subset.yaml "${cifar[@]}"
show tricks-cifar10-subset.md --against ER
runs buzzega-cifar10 --config buzzega-cifar10 --dataset "${SVDCL_DATA_DIR:-.}/cifar10-images" \
    --method er:buffer-total=200 --method er-tricks:buffer-total=200 --seeds 1 --precision bfloat16
show buzzega-cifar10.md

runs tune-defaults --config tables/suites/tune-defaults.yaml
show tune-defaults.md
runs tune-class-il --config tables/suites/tune-class-il.yaml
show tune-class-il.md
