"""Compare the time and peak memory of reading a COCO file with those of pycocotools.

    python benchmarks/read_coco.py train.json
    python benchmarks/read_coco.py samples.json --pages 335000

With --pages, the file's pages are repeated to that number in a temporary file.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import msgspec

READERS = {
    "pycocotools": ("from pycocotools.coco import COCO", "len(COCO(path).anns)"),
    "layoutsynth": ("from layoutsynth.formats import read_dataset", "len(read_dataset(path).layouts.boxes)"),
}
MEASUREMENT_SCRIPT = """
import resource, sys, time
{import_statement}
path = sys.argv[1]
start_time = time.perf_counter()
box_count = {read_expression}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(box_count, time.perf_counter() - start_time, peak, flush=True)
"""


def write_repeated_dataset(input_path: Path, page_count: int, output_path: Path) -> None:
    coco = json.loads(input_path.read_bytes())
    annotations_by_image_id = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations_by_image_id[annotation["image_id"]].append(annotation)
    numbered_images = list(zip(range(1, page_count + 1), cycle(coco["images"])))
    images = [
        image | {"id": image_id, "file_name": f"{image_id}_{image['file_name']}"}
        for image_id, image in numbered_images
    ]
    annotations = (
        annotation | {"image_id": image_id}
        for image_id, image in numbered_images
        for annotation in annotations_by_image_id[image["id"]]
    )
    separator = b',"annotations":['
    with output_path.open("wb") as stream:
        stream.write(msgspec.json.encode({"images": images, "categories": coco["categories"]})[:-1])
        for annotation_id, annotation in enumerate(annotations, 1):
            stream.write(separator)
            separator = b","
            stream.write(msgspec.json.encode(annotation | {"id": annotation_id}))
        stream.write(b"]}")


def measure_reader(reader: str, path: Path) -> list[float]:
    """Return the box count, the seconds and the peak bytes, measured in a separate process."""
    import_statement, read_expression = READERS[reader]
    script = MEASUREMENT_SCRIPT.format(import_statement=import_statement, read_expression=read_expression)
    command = [sys.executable, "-c", script, str(path)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [float(value) for value in output.splitlines()[-1].split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--pages", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "coco.json") if args.pages else args.coco
        if args.pages:
            write_repeated_dataset(args.coco, args.pages, path)
        print(f"{path.stat().st_size / 1e6:,.0f} MB\n")
        results = {reader: measure_reader(reader, path) for reader in READERS}
    _, baseline_seconds, baseline_peak_bytes = results["pycocotools"]
    print("| Reader | Boxes | Seconds | Ratio | Peak GB | Ratio |\n| --- | --- | --- | --- | --- | --- |")
    for reader, (box_count, seconds, peak_bytes) in results.items():
        time_cells = f"{seconds:.1f} | {seconds / baseline_seconds:.2f}"
        memory_cells = f"{peak_bytes / 1e9:.2f} | {peak_bytes / baseline_peak_bytes:.2f}"
        print(f"| {reader} | {box_count:,.0f} | {time_cells} | {memory_cells} |")


if __name__ == "__main__":
    main()
