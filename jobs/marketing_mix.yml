# Weekly, on Monday at 07:00.
resources:
  jobs:
    marketing_mix:
      name: endcap marketing_mix
      max_concurrent_runs: 1
      queue:
        enabled: true
      schedule:
        quartz_cron_expression: "0 0 7 ? * MON"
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
        - task_key: marketing_mix
          environment_key: endcap
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: endcap
            entry_point: run_job
            named_parameters:
              job: marketing_mix
              warehouse: ${var.catalog}.${var.schema}
              conf: ${workspace.file_path}/conf/${bundle.target}.yml
