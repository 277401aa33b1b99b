# Prometheus rules for a Pull member's agent. The first needs every scraped agent to be gone; the others go by job.
groups:
  - name: atoll-agent
    rules:
      - alert: AtollAgentDown
        expr: absent(atoll_leader == 1 and on (job, instance) atoll_agent_host_elected)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No agent is at work.
          description: Nothing is delivered to this member or repaired in it. Look at the agent's pods, and whether they are scraped.

      - alert: AtollAgentNoHost
        expr: max by (job) (atoll_agent_host_elected) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An agent follows no host.
          description: "{{ $labels.job }} applies and repairs nothing: no host both answers and accepts it. Read the agent's log."

      - alert: AtollAgentHostLost
        expr: max by (job, host) (atoll_agent_host_connected) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A host doesn't take an agent's heartbeats.
          description: "Host {{ $labels.host }} of {{ $labels.job }} is away, or refuses it. Read the agent's log."
