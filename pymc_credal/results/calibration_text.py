"""What the verdict of a calibration test adds."""

import numpy as np
import xarray as xr


def calibration_lines(dataset: xr.Dataset) -> list[str]:
    if not dataset["reject"] or "class" not in dataset.dims:
        return []
    top = dataset.isel(curve=0)
    claimed, right = (
        float(
            (top[f"reliability_{part}"] * top["reliability_count"]).sum()
            / top["reliability_count"].sum()
        )
        for part in ("predicted", "observed")
    )
    lines = [
        f"The top label is given {claimed:.1%} on average, and is right in {right:.1%} of cases."
    ]
    seen = dataset["class_observed"]
    beyond = np.maximum(dataset["class_null_lower"] - seen, seen - dataset["class_null_upper"])
    # Among many classes some leave their bands by chance, so the test must have seen it too.
    by_class = dataset["view_p_value"][dataset["view"] == "class"]
    if beyond.max() > 0 and (by_class <= dataset.attrs["alpha"]).any():
        worst = dataset.isel({"class": int(np.argmax(np.asarray(beyond)))})
        lines.append(
            f"Class {worst['class'].item()} is given {float(worst['class_predicted']):.1%}, and "
            f"occurs in {float(worst['class_observed']):.1%}."
        )
    return lines
