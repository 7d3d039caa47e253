"""What the differential tests share. VKRUN_TEST_SEEDS=100:200 gives them that range of seeds in place of their few."""
import os


def seeds(usual):
    return range(*map(int, os.environ.get("VKRUN_TEST_SEEDS", str(usual)).split(":")))
