package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type schedules struct{ *base }

func (t *Tx) Schedules() store.Schedules { return schedules{&t.base} }

func (t schedules) LastTick(name string) (tick time.Time, err error) {
	const query = `SELECT tick_ms FROM macp_host_ticks WHERE name = ?`
	_, err = One(t.locked(Scope{ofSchedule, name}), query, []any{name}, Millis(&tick))
	return tick, err
}

func (t schedules) PutLastTick(name string, tick time.Time) {
	const statement = `INSERT INTO macp_host_ticks VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET tick_ms = ?2`
	t.locked(Scope{ofSchedule, name}).Write(statement, name, tick.UnixMilli())
}
