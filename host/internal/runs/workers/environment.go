package workers

import (
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/shape"
)

// inherited lists the variables that an interpreter needs to find itself, its packages, its certificates and its proxy.
// HTTP_PROXY is left out: many clients would send it their calls to the host, with the seat's key in clear.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "LD_LIBRARY_PATH",
	"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "NODE_PATH",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "NO_PROXY",
	"SYSTEMROOT", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// maxVariableBytes is a little under Linux's limit on the size of one environment variable.
const maxVariableBytes = 120 << 10

// environment returns a worker's environment. It may name a variable twice, in which case the later value wins.
func (p *Pool) environment(process *runs.Process, b *abi.Bootstrap, bootstrapFile string, log *slog.Logger) []string {
	var env []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if p.passesOn(name) {
			env = append(env, variable)
		}
	}
	for name, value := range process.Env {
		env = append(env, name+"="+value)
	}
	if process.Python {
		env = append(env, "PYTHONUNBUFFERED=1")
	}
	for name, value := range bootstrapVariables(process, b, bootstrapFile) {
		if len(value) > maxVariableBytes {
			log.Warn("a variable is too long to pass to a worker, which has it only in its bootstrap file",
				"variable", name, "bytes", len(value))
			continue
		}
		env = append(env, name+"="+value)
	}
	return env
}

// passesOn reports whether workers get one of the host's variables. They never get the host's own MACP_ settings.
func (p *Pool) passesOn(name string) bool {
	upper := strings.ToUpper(name)
	if strings.HasPrefix(upper, "MACP_") {
		return false
	}
	return glob.Covers(inherited, upper) || glob.Covers(p.PassEnv, name)
}

// bootstrapVariables returns the variables that tell a worker about its run.
func bootstrapVariables(process *runs.Process, b *abi.Bootstrap, bootstrapFile string) map[string]string {
	return map[string]string{
		"MACP_BOOTSTRAP_FILE":    bootstrapFile,
		"MACP_CONTROL_PLANE_URL": b.Runtime.BaseURL,
		"MACP_LOG_LEVEL":         "info",
		"MACP_RUN_ID":            b.Run.RunID,
		"MACP_PARTICIPANT_ID":    b.Participant.ParticipantID,
		"MACP_FRAMEWORK":         b.Agent.Framework,

		"CONTROL_PLANE_BASE_URL":   b.Runtime.BaseURL,
		"CONTROL_PLANE_API_KEY":    b.Runtime.APIKey,
		"CONTROL_PLANE_TIMEOUT_MS": strconv.FormatInt(b.Runtime.TimeoutMs, 10),

		// Older workers read these in place of the bootstrap file.
		"EXAMPLE_AGENT_RUN_ID":                   b.Run.RunID,
		"EXAMPLE_AGENT_TRACE_ID":                 b.Run.TraceID,
		"EXAMPLE_AGENT_SCENARIO_REF":             b.Execution.ScenarioRef,
		"EXAMPLE_AGENT_MODE_NAME":                b.Execution.ModeName,
		"EXAMPLE_AGENT_MODE_VERSION":             b.Execution.ModeVersion,
		"EXAMPLE_AGENT_CONFIGURATION_VERSION":    b.Execution.ConfigurationVersion,
		"EXAMPLE_AGENT_POLICY_VERSION":           b.Execution.PolicyVersion,
		"EXAMPLE_AGENT_INITIATOR_PARTICIPANT_ID": b.Execution.InitiatorParticipantID,
		"EXAMPLE_AGENT_SESSION_TTL_MS":           strconv.FormatInt(b.Execution.TTLMs, 10),
		"EXAMPLE_AGENT_CONTEXT_JSON":             string(b.Session.Context),
		"EXAMPLE_AGENT_PARTICIPANTS_JSON":        string(shape.Encode(b.Session.Participants)),
		"EXAMPLE_AGENT_REF":                      b.Participant.AgentID,
		"EXAMPLE_AGENT_PARTICIPANT_ID":           b.Participant.ParticipantID,
		"EXAMPLE_AGENT_ROLE":                     b.Participant.Role,
		"EXAMPLE_AGENT_FRAMEWORK":                b.Agent.Framework,
		"EXAMPLE_AGENT_TRANSPORT_IDENTITY":       "agent://" + b.Participant.AgentID,
		"EXAMPLE_AGENT_ENTRYPOINT":               process.Entrypoint,
	}
}
