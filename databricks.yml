# databricks bundle deploy --target dev --var catalog=main,failure_mail=you@example.com
bundle:
  name: endcap

include:
  - jobs/*.yml
  # For the dashboard, take the # off the next line and add warehouse_id=ID to --var:
  # - jobs/dashboard/dashboard.yml

artifacts:
  endcap:
    type: whl
    path: .
    # The machine that deploys may have any Python: the wheel runs on the workspace's.
    build: python3 -m pip wheel --no-deps --ignore-requires-python --wheel-dir dist .
    dynamic_version: true  # Otherwise a workspace may keep an older wheel of the same version.

variables:
  catalog:
    description: The catalog that holds Endcap's schema.
  schema:
    description: The schema for Endcap's tables, views and models.
    default: endcap
  failure_mail:
    description: The address that is told when a job fails.
  time_zone:
    description: The time zone of the schedules.
    default: UTC
  environment_version:
    description: The serverless environment. Version 5 is the first with MLflow 3.
    default: "5"

targets:
  dev:
    mode: development
    default: true
    variables:
      schema: endcap_dev
  prod:
    mode: production
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/${bundle.name}/${bundle.target}
