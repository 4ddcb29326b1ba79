package catalog

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/internal/shape"
)

// settleFolders makes the paths of the read grant absolute, so that the operator approves what is meant.
func (t *Resolved) settleFolders(project string) (err error) {
	t.Grant.Read = maps.Clone(t.Grant.Read)
	for name, folder := range t.Grant.Read {
		if err := shape.CheckSlug("a name under permissions.read", name); err != nil {
			return err
		}
		if folder.Include != nil && len(folder.Include) == 0 {
			return fmt.Errorf("permissions.read.%s.include is empty; list globs, or leave it out for every file", name)
		}
		for _, glob := range folder.Include {
			if glob = strings.ReplaceAll(glob, `\`, "/"); strings.HasPrefix(glob, "/") || slices.Contains(strings.Split(glob, "/"), "..") {
				return fmt.Errorf("permissions.read.%s.include: %q must be from the folder, with no %q", name, glob, "..")
			}
		}
		if folder.Path == "" {
			return fmt.Errorf("permissions.read.%s.path is required", name)
		} else if !filepath.IsAbs(folder.Path) {
			folder.Path = filepath.Join(project, folder.Path)
		}
		if folder.Path, err = filepath.Abs(folder.Path); err != nil {
			return err
		}
		// A link in a stranger's repository must not make "./docs" mean another place.
		if resolved, err := filepath.EvalSymlinks(folder.Path); err == nil {
			folder.Path = resolved
		}
		t.Grant.Read[name] = folder
	}
	return nil
}

// settleNetwork checks the origins and the secrets. Unless the grant is the
// operator's, to name a secret's origin is to ask for it.
func (t *Resolved) settleNetwork(e config.Entry) (err error) {
	operatorsGrant, operatorsSecrets := e.Permissions != nil, e.Secrets != nil
	if t.Origins, err = egress.ParseOrigins(t.Grant.HTTP, operatorsGrant); err != nil {
		return fmt.Errorf("permissions.http: %w", err)
	}
	for _, s := range t.Secrets {
		origin, err := egress.ParseOrigin(s.Origin)
		switch {
		case err != nil:
			return fmt.Errorf("the origin of secret %s: %w", s.Env, err)
		case origin.Wild():
			return fmt.Errorf("secret %s must be for one origin, with no *", s.Env)
		case isHostsOwn(strings.ToUpper(s.Env)):
			return fmt.Errorf("%s is the host's own variable, and cannot be a secret", s.Env)
		case !egress.ValidHeader(s.Header, s.Prefix):
			return fmt.Errorf("secret %s cannot go in the header %q with that prefix", s.Env, s.Header)
		case s.IfShort != "" && !operatorsSecrets:
			return fmt.Errorf("secret %s: only an entry in macp.yaml may set ifShort", s.Env)
		case t.Origins.Cover(origin):
		case operatorsGrant:
			return fmt.Errorf("secret %s is for %s, which permissions.http does not grant; grant it, or set secrets", s.Env, origin)
		default:
			t.Origins = append(t.Origins, egress.Granted{Origin: origin})
			t.Grant.HTTP = append(slices.Clip(t.Grant.HTTP), origin.String())
		}
		if operatorsSecrets {
			t.Origins.AllowsPrivate(origin)
		}
	}
	return nil
}

// isHostsOwn covers its settings, and what it logs in to PostgreSQL or a proxy with.
func isHostsOwn(variable string) bool {
	return strings.HasPrefix(variable, "MACP_") || slices.Contains([]string{"PGPASSWORD", "PGSSLPASSWORD", "HTTPS_PROXY", "HTTP_PROXY"}, variable)
}

// ReadSecrets looks up the values of approved secrets. Env is the guest's, with a placeholder for each.
func (t *Resolved) ReadSecrets(operators map[string]string, getenv func(string) string) (secrets []egress.Secret, env map[string]string, err error) {
	env = map[string]string{}
	maps.Copy(env, operators)
	for _, s := range t.Secrets {
		origin, _ := egress.ParseOrigin(s.Origin)
		value := strings.TrimSpace(getenv(s.Env))
		short := len(value) < egress.MinSecretBytes
		switch {
		case value == "":
			return nil, nil, fmt.Errorf("its secret %s is not set in the host's environment", s.Env)
		case !egress.ValidHeader(s.Header, value):
			return nil, nil, fmt.Errorf("its secret %s holds a line break or a control character", s.Env)
		case short && s.IfShort == "":
			return nil, nil, WithFix(
				fmt.Errorf("its secret %s is shorter than %d bytes, so blanking it could change ordinary text in responses", s.Env, egress.MinSecretBytes),
				"use a longer key, or list the secret under secrets in the plugin's entry in macp.yaml, with ifShort: show if the plugin may see it, or else ifShort: blank")
		}
		secrets = append(secrets, egress.Secret{Origin: origin, Header: s.Header, Prefix: s.Prefix, Value: value, Shown: short && s.IfShort == "show"})
		env[s.Env] = "placeholder-for-" + s.Env
	}
	return secrets, env, nil
}

func describeSecret(s abi.Secret) string {
	return fmt.Sprintf("have the secret in your variable %q sent to %q", s.Env, s.Origin)
}
