"""Numbers as engineers write them."""


def si(number: float) -> str:
    rounded = float(f"{number:.3g}")
    scale = min((len(str(int(rounded))) - 1) // 3, 3)
    return f"{rounded / 1000**scale:g}{['', ' k', ' M', ' G'][scale]}"
