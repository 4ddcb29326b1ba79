package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// settings apply to every connection. A statement is planned once, perhaps while its tables are empty,
// and each statement has an index meant for it. So other plans are disabled, and costs follow the rows
// visited: if they followed the pages read, any empty index would look as good as another.
var settings = map[string]string{
	"plan_cache_mode": "force_generic_plan", "jit": "off", "enable_seqscan": "off", "enable_bitmapscan": "off",
	"enable_hashjoin": "off", "enable_mergejoin": "off", "enable_material": "off", "max_parallel_workers_per_gather": "0",
	"cpu_tuple_cost": "10", "random_page_cost": "1",
	"client_encoding": "UTF8", "standard_conforming_strings": "on", "timezone": "UTC",
}

func parseURL(address string) (config *pgxpool.Config, schema string, err error) {
	config, err = pgxpool.ParseConfig(address)
	if err != nil {
		// What follows the quoted URL names the setting that is wrong.
		text := err.Error()
		return nil, "", fmt.Errorf("a setting is wrong: %s", text[strings.LastIndex(text, "`: ")+len("`: "):])
	}
	conn := config.ConnConfig
	schema = cmp.Or(conn.RuntimeParams["search_path"], "macp")
	if !schemaName.MatchString(schema) {
		return nil, "", errors.New("search_path must name one schema, in lower-case letters, digits and _")
	}
	if strings.Contains(conn.RuntimeParams["options"], "search_path") {
		return nil, "", errors.New("give search_path as a setting of the URL, and not in options")
	}
	maps.Copy(conn.RuntimeParams, settings)
	conn.RuntimeParams["search_path"] = `"` + schema + `"`
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 5*time.Second)
	return config, schema, nil
}
