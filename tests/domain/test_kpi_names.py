import pytest

from kpiloop.domain.kpi_names import bad_direction, ratios

DIRECTIONS = {
    "down": ["Cell Availability(%)", "RRC_SR", "pmRrcConnEstabSucc", "DRB.UEThpDl", "L.Traffic.User.Avg"],
    "up": ["E-RAB Drop Rate(%)", "RRC setup failure ratio", "RRU.CellUnavailableTime", "DL_BLER", "latency"],
    None: ["k07", "prb_available", "address", "RRC.ConnEstabAtt"],
}


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_name_shows_its_bad_direction(direction):
    assert {bad_direction(name) for name in DIRECTIONS[direction]} == {direction}


@pytest.mark.parametrize(
    ("numerator", "denominator", "name", "bad"),
    [
        ("RRC.ConnEstabSucc.sum", "RRC.ConnEstabAtt.sum", "rrc_conn_estab_success_rate", "down"),
        ("ERAB.EstabInitSuccNbr", "ERAB.EstabInitAttNbr", "erab_estab_init_success_rate", "down"),
        ("pmErabEstabSuccInit", "pmErabEstabAttInit", "erab_estab_init_success_rate", "down"),
        ("L.RRC.ConnReq.Succ", "L.RRC.ConnReq.Att", "rrc_conn_req_success_rate", "down"),
        ("L.E-RAB.AbnormRel", "L.E-RAB.SuccEst", "erab_drop_rate", "up"),
        ("L.Thrp.bits.DL", "L.Thrp.Time.DL", "thrp_dl_throughput", "down"),
        (
            "EPS_BEARER_SETUP_COMPLETIONS",
            "EPS_BEARER_SETUP_ATTEMPTS",
            "eps_bearer_setup_success_rate",
            "down",
        ),
        ("drops", "calls", "drop_rate", "up"),
        ("ho_failures", "ho_attempts", "ho_failure_rate", "up"),
    ],
)
def test_counters_that_belong_together_form_a_ratio(numerator, denominator, name, bad):
    others = ["paging_attempts", "Setup Success Rate", "Setup Attempts"]
    assert ratios([denominator, numerator, *others]) == {name: (numerator, denominator, bad)}
