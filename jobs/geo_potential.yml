# Monthly, on the first at 09:00, after that day's shelf state.
resources:
  jobs:
    geo_potential:
      name: endcap geo_potential
      max_concurrent_runs: 1
      queue:
        enabled: true
      schedule:
        quartz_cron_expression: "0 0 9 1 * ?"
        timezone_id: ${var.time_zone}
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
        - task_key: geo_potential
          environment_key: endcap
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: endcap
            entry_point: run_job
            named_parameters:
              job: geo_potential
              warehouse: ${var.catalog}.${var.schema}
              conf: ${workspace.file_path}/conf/${bundle.target}.yml
