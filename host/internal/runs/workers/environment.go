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

// inherited is what an interpreter needs to find itself, its packages, its certificates and its proxy.
// HTTP_PROXY is left out: many clients would send it their calls to the host, with the seat's key in clear.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "LD_LIBRARY_PATH",
	"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "NODE_PATH",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "NO_PROXY",
	"SYSTEMROOT", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// maxVariableBytes is a little under what Linux lets a process be started with.
const maxVariableBytes = 120 << 10

// environment may name a variable twice. The later wins.
func (p *Pool) environment(process *runs.Process, b *abi.Bootstrap, bootstrapFile string, log *slog.Logger) (env []string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); !strings.HasPrefix(upper, "MACP_") && (glob.Covers(inherited, upper) || glob.Covers(p.PassEnv, name)) {
			env = append(env, variable)
		}
	}
	for name, value := range process.Env {
		env = append(env, name+"="+value)
	}
	if process.Python {
		env = append(env, "PYTHONUNBUFFERED=1")
	}
	const legacy = "EXAMPLE_AGENT_"
	who, terms := &b.Participant, &b.Execution
	for name, value := range map[string]string{
		"MACP_BOOTSTRAP_FILE": bootstrapFile, "MACP_CONTROL_PLANE_URL": b.Runtime.BaseURL, "MACP_LOG_LEVEL": "info",
		"MACP_RUN_ID": b.Run.RunID, "MACP_PARTICIPANT_ID": who.ParticipantID, "MACP_FRAMEWORK": b.Agent.Framework,

		"CONTROL_PLANE_BASE_URL": b.Runtime.BaseURL, "CONTROL_PLANE_API_KEY": b.Runtime.APIKey,
		"CONTROL_PLANE_TIMEOUT_MS": strconv.FormatInt(b.Runtime.TimeoutMs, 10),

		legacy + "RUN_ID": b.Run.RunID, legacy + "TRACE_ID": b.Run.TraceID, legacy + "SCENARIO_REF": terms.ScenarioRef,
		legacy + "MODE_NAME": terms.ModeName, legacy + "MODE_VERSION": terms.ModeVersion,
		legacy + "CONFIGURATION_VERSION": terms.ConfigurationVersion, legacy + "POLICY_VERSION": terms.PolicyVersion,
		legacy + "INITIATOR_PARTICIPANT_ID": terms.InitiatorParticipantID, legacy + "SESSION_TTL_MS": strconv.FormatInt(terms.TTLMs, 10),
		legacy + "CONTEXT_JSON": string(b.Session.Context), legacy + "PARTICIPANTS_JSON": string(shape.Encode(b.Session.Participants)),
		legacy + "REF": who.AgentID, legacy + "PARTICIPANT_ID": who.ParticipantID, legacy + "ROLE": who.Role,
		legacy + "FRAMEWORK": b.Agent.Framework, legacy + "TRANSPORT_IDENTITY": "agent://" + who.AgentID, legacy + "ENTRYPOINT": process.Entrypoint,
	} {
		if len(value) > maxVariableBytes {
			log.Warn("a variable is too long to pass to a worker, which has it only in its bootstrap file", "variable", name, "bytes", len(value))
		} else {
			env = append(env, name+"="+value)
		}
	}
	return env
}
