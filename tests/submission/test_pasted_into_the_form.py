def test_lines_are_tidied_while_commands_and_values_stay_as_typed(world, form):
    world.submit("prepare")
    typed = "echo \u201ca\xa0b\u201d \u2013x"
    form.act("add:parameters").fill(
        name="\u200bmy\u2011run\xa0",
        retry_count="\uff12",
        max_runtime="1,5 Hours",
        after="prepare\uff1a finished;",
        roles_0_image="\ufeffpython:3.12\u200b",
        roles_0_memory_mib="2 GB",
        roles_0_shm_mib="1,024",
        roles_0_commands=typed,
        parameters_0_key="note\u200b",
        parameters_0_value="\xa01,000",
    )
    assert form.act("show-yaml").act("show-form").values["parameters-0-value"] == "\xa01,000"
    spec = form.submit().spec
    (role,) = spec.roles
    assert (spec.name, spec.max_runtime_seconds) == ("my-run", 5400)
    assert (role.image, role.memory_mib, role.shm_mib, role.script) == ("python:3.12", 2048, 1024, typed)


def test_a_doubtful_number_stays_in_its_field_with_the_cause(form):
    assert "whole number" in form.fill(roles_0_instances="1,5").act("submit").problems["roles-0-instances"]
    assert form.values["roles-0-instances"] == "1,5"
