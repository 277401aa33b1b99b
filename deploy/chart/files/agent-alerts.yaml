# Prometheus rules for a Pull member's agent. The first fires only if all scraped agents are gone. The others are per job.
groups:
  - name: atoll-agent
    rules:
      - alert: AtollAgentDown
        expr: absent(atoll_leader == 1 and on (job, instance) atoll_agent_host_elected)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No agent is running as the leader.
          description: Nothing is delivered to this member or fixed in it. Check the agent's pods, and whether they are scraped.

      - alert: AtollAgentNoHost
        expr: max by (job) (atoll_agent_host_elected) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An agent follows no host.
          description: "{{ $labels.job }} applies and fixes nothing, because no host both responds and accepts it. Read the agent's log."

      - alert: AtollAgentHostLost
        expr: max by (job, host) (atoll_agent_host_connected) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A host doesn't accept an agent's heartbeats.
          description: "Host {{ $labels.host }} of {{ $labels.job }} is unreachable, or rejects the agent. Read the agent's log."
