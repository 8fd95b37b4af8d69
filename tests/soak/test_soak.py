from soak.rounds import Options, soak


def test_a_few_seconds_of_the_soak():
    soak(Options(seconds=4, rate=3000, megabytes=12))
