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

// resolveFolders checks the folders that the plugin may read, and makes their paths
// absolute, so that the operator approves the place that will really be read.
func (r *Resolved) resolveFolders(project string) error {
	r.Grant.Read = maps.Clone(r.Grant.Read)
	for name, folder := range r.Grant.Read {
		if err := checkFolder(name, folder); err != nil {
			return err
		}
		path, err := realPath(project, folder.Path)
		if err != nil {
			return err
		}
		folder.Path = path
		r.Grant.Read[name] = folder
	}
	return nil
}

func checkFolder(name string, folder abi.Folder) error {
	if err := shape.CheckSlug("a name under permissions.read", name); err != nil {
		return err
	}
	if folder.Include != nil && len(folder.Include) == 0 {
		return fmt.Errorf("permissions.read.%s.include is empty; list globs, or leave it out for every file", name)
	}
	for _, glob := range folder.Include {
		glob = strings.ReplaceAll(glob, `\`, "/")
		if strings.HasPrefix(glob, "/") || slices.Contains(strings.Split(glob, "/"), "..") {
			return fmt.Errorf("permissions.read.%s.include: %q must be from the folder, with no %q", name, glob, "..")
		}
	}
	if folder.Path == "" {
		return fmt.Errorf("permissions.read.%s.path is required", name)
	}
	return nil
}

// realPath makes a path absolute, and follows its symbolic links if it exists.
// A link in a stranger's repository must not hide that "./docs" means another place.
func realPath(project, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(project, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target, nil
	}
	return path, nil
}

// resolveNetwork checks the origins and the secrets. A secret's origin is added
// to the manifest's permissions, but the entry's permissions must already have it.
func (r *Resolved) resolveNetwork(e config.Entry) (err error) {
	grantByOperator := e.Permissions != nil
	secretsByOperator := e.Secrets != nil
	r.Origins, err = egress.ParseOrigins(r.Grant.HTTP, grantByOperator)
	if err != nil {
		return fmt.Errorf("permissions.http: %w", err)
	}
	for _, s := range r.Secrets {
		origin, err := egress.ParseOrigin(s.Origin)
		switch {
		case err != nil:
			return fmt.Errorf("the origin of secret %s: %w", s.Env, err)
		case origin.Wild():
			return fmt.Errorf("secret %s must be for one origin, with no *", s.Env)
		case isHostVariable(strings.ToUpper(s.Env)):
			return fmt.Errorf("%s is the host's own variable, and cannot be a secret", s.Env)
		case !egress.ValidHeader(s.Header, s.Prefix):
			return fmt.Errorf("secret %s cannot go in the header %q with that prefix", s.Env, s.Header)
		case s.IfShort != "" && !secretsByOperator:
			return fmt.Errorf("secret %s: only an entry in macp.yaml may set ifShort", s.Env)
		}
		if !r.Origins.Cover(origin) {
			if grantByOperator {
				return fmt.Errorf("secret %s is for %s, which permissions.http does not grant; "+
					"grant it, or set secrets", s.Env, origin)
			}
			r.Origins = append(r.Origins, egress.Granted{Origin: origin})
			r.Grant.HTTP = append(slices.Clip(r.Grant.HTTP), origin.String())
		}
		if secretsByOperator {
			r.Origins.MarkByOperator(origin)
		}
	}
	return nil
}

// isHostVariable reports whether a variable holds one of the host's settings, or its login to PostgreSQL or a proxy.
func isHostVariable(name string) bool {
	logins := []string{"PGPASSWORD", "PGSSLPASSWORD", "HTTPS_PROXY", "HTTP_PROXY"}
	return strings.HasPrefix(name, "MACP_") || slices.Contains(logins, name)
}

// ReadSecrets looks up the values of the approved secrets. It also returns the guest's
// environment, which is entryEnv with a placeholder for each secret.
func (r *Resolved) ReadSecrets(
	entryEnv map[string]string, getenv func(string) string,
) (secrets []egress.Secret, env map[string]string, err error) {
	env = map[string]string{}
	maps.Copy(env, entryEnv)
	for _, s := range r.Secrets {
		origin, _ := egress.ParseOrigin(s.Origin) // Resolve has checked it
		value := strings.TrimSpace(getenv(s.Env))
		short := len(value) < egress.MinSecretBytes
		switch {
		case value == "":
			return nil, nil, fmt.Errorf("its secret %s is not set in the host's environment", s.Env)
		case !egress.ValidHeader(s.Header, value):
			return nil, nil, fmt.Errorf("its secret %s holds a line break or a control character", s.Env)
		case short && s.IfShort == "":
			return nil, nil, shortSecretError(s.Env)
		}
		secrets = append(secrets, egress.Secret{
			Origin: origin,
			Header: s.Header,
			Prefix: s.Prefix,
			Value:  value,
			Shown:  short && s.IfShort == "show",
		})
		env[s.Env] = "placeholder-for-" + s.Env
	}
	return secrets, env, nil
}

func shortSecretError(variable string) error {
	err := fmt.Errorf("its secret %s is shorter than %d bytes, so blanking it could change ordinary text in responses",
		variable, egress.MinSecretBytes)
	return WithFix(err, "use a longer key, or list the secret under secrets in the plugin's entry in macp.yaml, "+
		"with ifShort: show if the plugin may see it, or else ifShort: blank")
}
