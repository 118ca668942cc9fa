# Weekly, on Sunday at 14:00: compaction and vacuum.
resources:
  jobs:
    maintain:
      name: endcap maintain
      max_concurrent_runs: 1
      queue:
        enabled: true
      schedule:
        quartz_cron_expression: "0 0 14 ? * SUN"
        timezone_id: ${var.time_zone}
      email_notifications:
        on_failure:
          - ${var.failure_mail}
      environments:
        - environment_key: endcap
          spec:
            environment_version: ${var.environment_version}
            dependencies:
              - ../dist/*.whl
      tasks:
        - task_key: maintain
          environment_key: endcap
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: endcap
            entry_point: maintain
            named_parameters:
              warehouse: ${var.catalog}.${var.schema}
              conf: ${workspace.file_path}/conf/${bundle.target}.yml
