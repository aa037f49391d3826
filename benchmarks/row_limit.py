"""Refuse files that are one row past the limit."""

from benchmarks.rig import judge, middle, open_rig
from sellerflow.files.limits import MAX_ROWS, TOO_MANY_ROWS
from sellerflow.sandbox import Sandbox

FILES = {
    "narrow.csv": ("sku,marketplace,price\n", "SKU-%07d,DE,19.90\n"),
    "wide.csv": ("sku,marketplace,price,title\n", f'SKU-%07d,DE,19.90,"Fußmatte, grau {"x" * 55}"\n'),
    "prices.jsonl": ("", '{"sku": "SKU-%07d", "marketplace": "DE", "price": "19.90"}\n'),
}


def main() -> None:
    with open_rig() as rig, Sandbox(accounts={"eu": ["DE"]}) as amazon:
        rig.configure({"database_url": rig.database("limit"), **amazon.settings(ads=False, sp_api=True)})
        rig.sellerflow("feeds", "status")
        for name, (header, row) in FILES.items():
            path = rig.folder / name
            with path.open("w", encoding="utf-8") as file:
                file.write(header)
                file.writelines(row % number for number in range(MAX_ROWS + 1))
            command = ("feeds", "enqueue", "price", name, "--account", "eu")
            cost = middle([rig.sellerflow(*command, exits=(2,)) for _ in range(3)])
            if TOO_MANY_ROWS not in (said := (rig.folder / "last.log").read_text()):
                raise SystemExit(said)
            print(f"{name}, {path.stat().st_size / 1e6:.0f} MB: {cost}")
            judge("seconds to refuse", cost.seconds, "under 3", cost.seconds < 3)
            path.unlink()


if __name__ == "__main__":
    main()
