import re
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from databricks.bundles.jobs import Job

import endcap
from endcap import jobs, tasks

ROOT = Path(__file__).parents[2]
BUNDLE = yaml.safe_load((ROOT / "databricks.yml").read_text())
FILES = [file for pattern in BUNDLE["include"] for file in sorted(ROOT.glob(pattern))]
WORKFLOWS = {name: job for file in FILES for name, job in yaml.safe_load(file.read_text())["resources"]["jobs"].items()}
DASHBOARD_FILE = ROOT / "jobs/dashboard/dashboard.yml"
WHEEL_TASKS = {name: t for name, job in WORKFLOWS.items() for t in job["tasks"] if "python_wheel_task" in t}


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_is_valid_runs_alone_and_reports_failure(name):
    workflow = Job.from_dict(WORKFLOWS[name])
    assert workflow.max_concurrent_runs == 1
    assert workflow.email_notifications.on_failure
    assert not workflow.schedule or len(workflow.schedule.quartz_cron_expression.split()) == 6
    keys = {task.task_key for task in workflow.tasks}
    assert all(before.task_key in keys for task in workflow.tasks for before in task.depends_on)


def test_every_reference_resolves():
    text = "".join(file.read_text() for file in FILES)
    assert set(re.findall(r"\$\{var\.(\w+)}", text)) == set(BUNDLE["variables"])
    assert set(re.findall(r"\$\{resources\.jobs\.(\w+)\.id}", text)) <= set(WORKFLOWS)
    assert set(BUNDLE) == {"bundle", "include", "artifacts", "variables", "targets"}
    assert all((ROOT / "conf" / f"{target}.yml").exists() for target in BUNDLE["targets"])


def test_every_job_is_scheduled_and_takes_a_day():
    started = {task["task_key"] for job in WORKFLOWS.values() if "schedule" in job for task in job["tasks"]}
    assert started == {*jobs.NAMES, "maintain"}
    assert all(WORKFLOWS[name]["parameters"] == [{"name": "as_of", "default": ""}] for name in jobs.NAMES)


@pytest.mark.parametrize("name", WHEEL_TASKS)
def test_a_wheel_task_has_its_environment_entry_point_and_retries(name):
    task = WHEEL_TASKS[name]
    entry_points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["databricks"]
    assert task["environment_key"] in [one["environment_key"] for one in WORKFLOWS[name]["environments"]]
    assert task["python_wheel_task"]["entry_point"] in entry_points
    assert "parameters" not in task["python_wheel_task"]
    assert task["max_retries"] > 0


def test_a_task_takes_an_empty_day_as_unset_and_lets_other_parameters_pass(monkeypatch):
    calls = []
    monkeypatch.setattr("endcap.verbs.run", lambda *names, **options: calls.append((names, options)))
    monkeypatch.setattr(sys, "argv", ["task", "--job=shelf_state", "--warehouse=a.b", "--as_of=", "--team=north"])
    tasks.run_job()
    assert calls == [(("shelf_state",), {"warehouse": "a.b"})]


def test_a_task_fails_by_raising(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["task", "--job=shelf_state", "--as_of=yesterday"])
    with pytest.raises(endcap.EndcapError, match="not a day"):
        tasks.run_job()


def test_the_documented_job_cluster_variant_is_valid():
    variant = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/databricks.md").read_text(), re.S)[1])
    workflow = Job.from_dict(variant)
    assert workflow.tasks[0].job_cluster_key == workflow.job_clusters[0].job_cluster_key


def test_the_dashboard_joins_the_bundle_only_on_request():
    assert DASHBOARD_FILE not in FILES, "a deployment without a SQL warehouse must go on working"
    asked = yaml.safe_load((ROOT / "databricks.yml").read_text().replace("# - jobs/", "- jobs/"))
    assert [ROOT / pattern for pattern in asked["include"][1:]] == [DASHBOARD_FILE]

    text = DASHBOARD_FILE.read_text()
    own = yaml.safe_load(text)
    assert set(re.findall(r"\$\{var\.(\w+)}", text)) == {"catalog", "schema", *own["variables"]}
    assert (DASHBOARD_FILE.parent / own["resources"]["dashboards"]["endcap"]["file_path"]).is_file()
