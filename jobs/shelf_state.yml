# Started by daily.yml, or by hand.
resources:
  jobs:
    shelf_state:
      name: endcap shelf_state
      max_concurrent_runs: 1
      queue:
        enabled: true
      email_notifications:
        on_failure:
          - ${var.failure_mail}
      parameters:
        - name: as_of
          default: ""
      environments:
        - environment_key: endcap
          spec:
            environment_version: ${var.environment_version}
            dependencies:
              - ../dist/*.whl
      tasks:
        - task_key: shelf_state
          environment_key: endcap
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: endcap
            entry_point: run_job
            named_parameters:
              job: shelf_state
              warehouse: ${var.catalog}.${var.schema}
              conf: ${workspace.file_path}/conf/${bundle.target}.yml
