#!/usr/bin/env bash
# Rebuild the tables and figures here from their records. From the project's root:
#   tables/rebuild.sh [NAME ...]           render only
#   tables/rebuild.sh --run [NAME ...]     first do the runs, in results/NAME, and keep their records
# The runs look in SVDCL_DATA_DIR for the data that make_data.py makes.
set -euo pipefail
train=false
if [[ ${1:-} == --run ]]; then train=true && shift; fi
wanted=" $* "
data=${SVDCL_DATA_DIR:-.}
suites=tables/suites

is_wanted() { [[ $wanted == "  " || $wanted == *" $name "* ]]; }
# Some tuning runs diverge, which gives status 1.
run_into() { svdcl run --out "results/$1" "${@:2}" >/dev/null || [[ $? == 1 ]]; }
keep() { svdcl compare "results/$1" --pack "tables/records/$1.jsonl.gz" >/dev/null; }
# runs NAME FLAGS...: the runs behind records/NAME.jsonl.gz.
runs() {
    name=$1
    if $train && is_wanted; then run_into "$@" && keep "$name"; fi
}
# tuned NAME HEAD FLAGS...: the suite pretrained, whose replay methods are tuned first and alone take HEAD.
tuned() {
    name=$1
    local all=(--config "$suites/pretrained.yaml" "${@:3}") replay="--method er --method er-svd $2"
    if $train && is_wanted; then
        run_into "tune-$name" "${all[@]}" $replay --validation 0.2 --seeds 1 && keep "tune-$name"
        run_into "$name" "${all[@]}" --method={ncm,slda,fecam,ranpac}
        run_into "$name" "${all[@]}" $replay --tuned-on "results/tune-$name" && keep "$name"
    fi
}
# show FILE FLAGS...: a table of the latest NAME's records.
show() {
    if is_wanted; then svdcl compare "tables/records/$name.jsonl.gz" --format markdown "${@:2}" >"tables/$1"; fi
}

cifar=(--dataset "$data/cifar10-subset.npz")
svhn=(--dataset "$data/svhn-subset.npz")
vit=(--dataset "$data/cifar100-vitb.npz" --split class-il --class-order per-seed)
cnn=(--config "$suites/lamers-reduced.yaml" --model cnn --split={rotation,class} --train-size 2000 --test-size 400)
resnet=(--backbone timm:resnet18.a1_in1k)
caltech=(--dataset "$data/caltech101" --split class-il --class-order per-seed "${resnet[@]}")
pacs=(--dataset "$data/pacs" --split domains --backbone timm:vit_small_patch14_dinov2.lvd142m --image-size 112)

runs table1 --config lamers-table1
show lamers/table1.md --published --plot tables/lamers/table1.png
show lamers/table1.tex --format latex
show lamers/table1-details.md --details
runs main-job-cpu --dataset mnist --method agem-svd --method agem:buffer=matched --device cpu
show lamers/main-job.md --plot tables/lamers/main-job.png
runs notmnist-gap --config $suites/notmnist-gap.yaml
show lamers/notmnist-gap.md
runs lamers-cnn "${cnn[@]}" --dataset={fashion-mnist,mnist,"$data/cifar10-images"}
show lamers/cnn.md
runs lamers-rank80 "${cnn[@]}" --dataset "$data/cifar10-images" --rank 80
show lamers/cnn-rank80.md
runs lamers-deep --config $suites/lamers-reduced.yaml --dataset fashion-mnist --split class --model={mixer,resnet18} \
    --tasks 5 --train-size 320 --test-size 100 --batch-size 16 --replay-size 16
show lamers/deep.md

runs buzzega-fashion --config buzzega-fashion
show buzzega/fashion.md --published
show buzzega/fashion.tex --format latex
runs buzzega-ablation --config $suites/ablation-fashion.yaml
show buzzega/ablation.md --published
runs buzzega-regularisers --config buzzega-regularisers
show buzzega/regularisers.md --published
runs class-il-generators --config class-il-generators
show buzzega/generators.md
runs ablation-cifar10-subset --config $suites/ablation-cifar10-subset.yaml "${cifar[@]}"
show buzzega/ablation-cifar10-subset.md --percent
runs derpp-mnist --config derpp-mnist
show buzzega/derpp-mnist.md --published
runs online-cifar10 --config online-cifar10 --dataset "$data/cifar10-images"
show buzzega/online-cifar10.md --percent

runs frontier --config frontier
show frontier/rotation.md --frontier tables/frontier/rotation.png
show frontier/rotation.tex --format latex
runs frontier-trained --config frontier-trained
show frontier/trained.md
runs frontier-agem --config frontier-agem
show frontier/agem.md --frontier tables/frontier/agem.png
runs frontier-class --config frontier --split class
show frontier/class.md --frontier tables/frontier/class.png
runs frontier-colour --config frontier "${cifar[@]}" "${svhn[@]}"
show frontier/colour.md --frontier tables/frontier/colour.png
runs svhn-jpeg --config $suites/svhn-jpeg.yaml "${svhn[@]}"
show frontier/svhn-jpeg.md
runs cnn-fashion --config $suites/cnn.yaml --dataset fashion-mnist --budget 40035
show frontier/cnn-fashion.md --against compact
runs cnn-more-seeds --config $suites/cnn-more-seeds.yaml
show frontier/cnn-more-seeds.md
runs cnn-cifar10-subset --config $suites/cnn.yaml "${cifar[@]}" --budget 156723 --epochs 2 --seeds 3
show frontier/cnn-cifar10-subset.md --against compact

tuned cifar100 "--model linear --normalize none" "${vit[@]}"
show pretrained/cifar100.md --percent
tuned caltech101 "" "${caltech[@]}"
show pretrained/caltech101.md --percent
tuned pacs "" "${pacs[@]}"
show pretrained/pacs.md --percent --metric final-accuracy
runs frontier-features --config frontier-features "${vit[@]}"
show pretrained/frontier.md --percent --frontier tables/pretrained/frontier.png --y-range 78,90
runs bytes-caltech101 --config features-equal-bytes "${caltech[@]}" --budget-total 31385 --width 102
show pretrained/bytes-caltech101.md --percent
runs bytes-pacs --config features-equal-bytes "${pacs[@]}" --budget-total 15014 --width 115
show pretrained/bytes-pacs.md --percent --metric final-accuracy
runs bytes-svhn --config features-equal-bytes "${svhn[@]}" "${resnet[@]}" --image-size 112 --budget-total 26726 --width 153
show pretrained/bytes-svhn.md --percent

runs tune-defaults --config $suites/tune-defaults.yaml
show tuning/defaults.md
runs tune-class-il --config $suites/tune-class-il.yaml
show tuning/class-il.md
