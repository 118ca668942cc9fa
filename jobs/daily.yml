# Daily at 05:00. Shelf state informs the other two, which also run if it fails.
resources:
  jobs:
    daily:
      name: endcap daily
      max_concurrent_runs: 1
      queue:
        enabled: true
      schedule:
        quartz_cron_expression: "0 0 5 * * ?"
        timezone_id: ${var.time_zone}
      email_notifications:
        on_failure:
          - ${var.failure_mail}
      parameters:
        - name: as_of
          default: ""
      tasks:
        - task_key: shelf_state
          run_job_task:
            job_id: ${resources.jobs.shelf_state.id}
            job_parameters:
              as_of: "{{job.parameters.as_of}}"
        - task_key: shopping_list
          depends_on:
            - task_key: shelf_state
          run_if: ALL_DONE
          run_job_task:
            job_id: ${resources.jobs.shopping_list.id}
            job_parameters:
              as_of: "{{job.parameters.as_of}}"
        - task_key: sell_through
          depends_on:
            - task_key: shelf_state
          run_if: ALL_DONE
          run_job_task:
            job_id: ${resources.jobs.sell_through.id}
            job_parameters:
              as_of: "{{job.parameters.as_of}}"
