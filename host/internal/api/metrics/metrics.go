// Package metrics exports a host's metrics to Prometheus. Everything is read during the scrape, so the
// bus pays only for the counts that it keeps anyway.
package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Handler serves the metrics.
func Handler(host api.Services, version string) http.Handler {
	runtime, process := collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := &scrape{Services: host, series: map[series]float64{}}
		s.gauge("build_info", "The host's version.", 1, "version", version)
		s.plugins()
		for _, read := range []func(context.Context) error{s.store, s.agents, s.runs} {
			if err := read(r.Context()); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(s, runtime, process)
		// Another program may have given an agent an id that is not a valid label.
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	})
}

// scrape adds up the values given for each series.
type scrape struct {
	api.Services
	series map[series]float64
}

type series struct {
	name, help string
	kind       prometheus.ValueType
	// labels alternates names and values.
	labels [4]string
}

func (s *scrape) add(key series, value float64, labels []string) {
	copy(key.labels[:], labels)
	s.series[key] += value
}

func (s *scrape) gauge(name, help string, value float64, labels ...string) {
	s.add(series{name: name, help: help, kind: prometheus.GaugeValue}, value, labels)
}

func (s *scrape) counter(name, help string, value float64, labels ...string) {
	s.add(series{name: name + "_total", help: help, kind: prometheus.CounterValue}, value, labels)
}

func (s *scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	for key, value := range s.series {
		labels := prometheus.Labels{key.labels[0]: key.labels[1], key.labels[2]: key.labels[3]}
		delete(labels, "")
		desc := prometheus.NewDesc("macp_"+key.name, key.help, nil, labels)
		if metric, err := prometheus.NewConstMetric(desc, key.kind, value); err == nil {
			out <- metric
		}
	}
}

func (s *scrape) store(ctx context.Context) error {
	stats, pruned, err := s.Maintenance.Stats(ctx)
	s.gauge("db_bytes", "The size of the database.", float64(stats.Bytes))
	s.gauge("db_free_bytes", "Free space in the database, which is reused before it grows.", float64(stats.FreeBytes))
	s.gauge("db_wal_bytes", "The size of the write-ahead log.", float64(stats.LogBytes))
	s.counter("db_commits", "Write transactions.", float64(stats.Commits))
	s.counter("db_writes", "Writes, several of which may share a transaction.", float64(stats.Writes))
	s.counter("db_write_seconds", "Time in write transactions, including waits for the lock and the disk.", stats.WriteTime.Seconds())
	if s.Cluster != nil {
		s.gauge("cluster_hosts", "The hosts that serve the bus.", float64(len(s.Cluster.Hosts())))
		s.counter("db_statements", "Statements sent to PostgreSQL.", float64(stats.Statements))
		s.counter("db_round_trips", "Round trips to PostgreSQL.", float64(stats.RoundTrips))
	}
	for _, event := range []string{"send", "ack", "reject", "drop", "expire"} {
		s.counter("deliveries", "What this host has done with deliveries.", float64(stats.Audited["message."+event]), "event", event)
	}
	for kind, n := range map[string]int64{
		"deliveries":    pruned.Deliveries,
		"audit":         pruned.AuditRows,
		"record":        pruned.AuditEntries,
		"receipts":      pruned.Receipts,
		"runs":          pruned.Runs,
		"conversations": pruned.Conversations,
	} {
		s.counter("pruned", "What retention has removed.", float64(n), "kind", kind)
	}
	for _, kind := range audit.Kinds {
		s.counter("record_entries", "Audit entries of plugins and tokens, such as refusals, limits and failures.",
			float64(s.Ops.Audit.Count(kind)), "kind", kind)
	}
	return err
}

func (s *scrape) agents(ctx context.Context) error {
	agents, err := s.Reports.Agents(ctx)
	var active, pending, dead int64
	for _, a := range agents {
		pending += a.Pending
		dead += int64(a.DeadLetters)
		if a.Active {
			active++
		}
		// Idle agents may be many, and get no series.
		if a.Pending > 0 {
			s.gauge("queue_deliveries", "An agent's pending deliveries, if it has any.", float64(a.Pending), "agent", a.AgentID)
			s.gauge("queue_oldest_seconds", "The age of an agent's oldest pending delivery.",
				float64(a.OldestPendingMs)/1000, "agent", a.AgentID)
		}
	}
	s.gauge("agents", "Agents with a session.", float64(active))
	s.gauge("pending_deliveries", "Deliveries that wait for an acknowledgement.", float64(pending))
	s.gauge("dead_letters", "Dead letters that wait for the operator.", float64(dead))
	return err
}

func (s *scrape) runs(ctx context.Context) error {
	return s.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		_, open, err := t.Runs().Find(store.RunQuery{Status: abi.RunRunning})
		s.gauge("open_runs", "Runs that have not ended.", float64(open))
		return err
	})
}

// plugins sums the replicas of an entry.
func (s *scrape) plugins() {
	for _, p := range s.Plugins.Agents() {
		u := s.Plugins.Usage(p.AgentID)
		s.gauge("plugin_agents", "An entry's agents in each state.", 1, "plugin", p.Entry, "state", string(p.State))
		s.gauge("plugin_memory_bytes", "The memory of an entry's instances.", float64(u.MemoryBytes), "plugin", p.Entry)
		s.counter("plugin_calls", "Calls since the plugin was loaded.", float64(u.Calls), "plugin", p.Entry)
		s.counter("plugin_call_failures", "Calls that crashed or were stopped.", float64(u.Failures), "plugin", p.Entry)
		s.counter("plugin_cpu_seconds", "The time that the plugin's code has run.", u.CPU.Seconds(), "plugin", p.Entry)
	}
}
