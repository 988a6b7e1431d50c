from prometheus_client.parser import text_string_to_metric_families

from portal.gauges import Gauge, label_text


def test_any_label_is_read_back_as_it_was_given_and_an_unknown_value_has_no_series():
    labels, gauge = {"mail": '"a\\n b"@x.org', "job": 'é"} 1\nother{a="\\'}, Gauge("use", "Of a GPU.")
    for value in (2**34, None):
        gauge.add(label_text(labels.items()), value)
    (family,) = text_string_to_metric_families(gauge.text().decode())
    assert (family.name, family.type, family.documentation) == ("use", "gauge", "Of a GPU.")
    assert [(sample.labels, sample.value) for sample in family.samples] == [(labels, 2**34)]
