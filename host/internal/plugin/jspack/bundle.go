package jspack

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

const (
	// bundleName is the file that the engine's stack traces name.
	bundleName = "bundle.js"
	sdkPackage = "macp-host"
)

// bundle returns one script, which evaluates the runtime and the packages, and
// leaves the plugin's own modules in a function for on_start to call. Those
// read the environment and make random values, which a snapshot would freeze.
func bundle(dir string, intl IntlOptions) (script []byte, enginePath string, err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, "", err
	}
	sdk, err := filepath.EvalSymlinks(filepath.Join(dir, "node_modules", sdkPackage))
	if err != nil {
		return nil, "", err
	}
	own, err := bundleOwn(dir, sdk, func(string) error { return nil })
	if err != nil {
		return nil, "", err
	}
	result, enginePath := bundleAll(dir, sdk, own)
	if len(result.Errors) > 0 {
		// The errors are in packages. This finds the imports that bring those in.
		_, blame := bundleOwn(dir, sdk, func(path string) error {
			if alone, _ := bundleAll(dir, sdk, fmt.Sprintf("import %q", path)); len(alone.Errors) > 0 {
				return errors.New("this package cannot be part of a plugin")
			}
			return nil
		})
		return nil, "", errors.Join(blame, explain(result.Errors))
	}
	sourceMap, code := result.OutputFiles[0].Contents, result.OutputFiles[1].Contents
	places, err := placesOf(code, sourceMap, func(source string) bool { return isPackage(filepath.Join(dir, source), sdk) })
	if err != nil {
		return nil, "", err
	}
	var intlCode []byte
	if len(intl.Locales) > 0 || usesIntl(code) {
		if intlCode, err = bundleIntl(own, intl); err != nil {
			return nil, "", err
		}
	}
	var calls []string
	for _, call := range hostCalls() {
		calls = append(calls, call.name)
	}
	facts, err := json.Marshal(map[string]any{"calls": calls, "places": string(places)})
	// Nothing here may add a line before the code.
	return fmt.Appendf(nil, "var $build = %s; try { %s } catch (error) { $fail(error) }%s", facts, code, intlCode), enginePath, err
}

// bundleAll joins a module with all that it imports, and finds the engine.
func bundleAll(dir, sdk, module string) (result api.BuildResult, enginePath string) {
	options := baseOptions(dir, module)
	options.Format, options.Sourcemap = api.FormatIIFE, api.SourceMapExternal
	// Lowered to promises, async code carries an AsyncLocalStorage's context.
	options.Supported = map[string]bool{"async-await": false, "async-generator": false, "for-await": false}
	hooks := filepath.Join(sdk, "runtime", "async_hooks.js")
	options.Alias = map[string]string{"node:async_hooks": hooks, "async_hooks": hooks}
	options.Plugins = []api.Plugin{{Name: "engine", Setup: func(build api.PluginBuild) {
		build.OnStart(func() (api.OnStartResult, error) {
			found := build.Resolve("quickjs-wasi/quickjs.wasm", api.ResolveOptions{ResolveDir: sdk, Kind: api.ResolveJSImportStatement})
			enginePath = found.Path
			return api.OnStartResult{Errors: found.Errors}, nil
		})
	}}}
	result = api.Build(options)
	return result, enginePath
}

func baseOptions(dir, entry string) api.BuildOptions {
	return api.BuildOptions{
		Stdin: &api.StdinOptions{Contents: entry, ResolveDir: dir}, AbsWorkingDir: dir, Outfile: bundleName,
		Bundle: true, Platform: api.PlatformBrowser, Target: api.ES2022, LogLevel: api.LogLevelSilent,
		LegalComments: api.LegalCommentsNone, SourcesContent: api.SourcesContentExclude,
		Define: map[string]string{"process.env.NODE_ENV": `"production"`},
	}
}

// importStatement holds for esbuild's output, once no string spans lines.
var importStatement = regexp.MustCompile(`(?m)^import[ {][^;]*?".*;$`)

// bundleOwn joins the plugin's own modules into the body of a function, and
// leaves their imports of packages outside it. An error of check is placed at the import.
func bundleOwn(dir, sdk string, check func(packagePath string) error) (string, error) {
	options := baseOptions(dir, `import "./"`)
	options.Format, options.Sourcemap, options.IgnoreAnnotations = api.FormatESModule, api.SourceMapInline, true
	options.Supported = map[string]bool{"template-literal": false}
	options.Banner = map[string]string{"js": fmt.Sprintf("import %q;\n$main(async () => {", sdkPackage+"/runtime")}
	options.Footer = map[string]string{"js": "});"}
	options.External = []string{"node:async_hooks", "async_hooks"}
	options.Plugins = []api.Plugin{{Name: "packages", Setup: func(build api.PluginBuild) {
		type nested struct{}
		build.OnResolve(api.OnResolveOptions{Filter: `^[^./]`}, func(args api.OnResolveArgs) (none api.OnResolveResult, _ error) {
			if args.PluginData != nil {
				return none, nil
			}
			found := build.Resolve(args.Path, api.ResolveOptions{Importer: args.Importer, ResolveDir: args.ResolveDir, Kind: args.Kind, PluginData: nested{}})
			switch {
			case found.External || !isPackage(found.Path, sdk):
				return none, nil
			case args.Kind == api.ResolveJSRequireCall:
				return none, fmt.Errorf("load the package %q with import, not require", args.Path)
			case strings.HasPrefix(args.Path, sdkPackage+"/"):
				found.Path = args.Path
			}
			return api.OnResolveResult{Path: found.Path, External: true}, check(found.Path)
		})
	}}}
	result := api.Build(options)
	if len(result.Errors) > 0 {
		return "", explain(result.Errors)
	}
	// Each line stays where the source map has it. An import works from anywhere at the top level.
	// The SDK's go first, since an adapter prepares the ground for its framework.
	var ofSDK, imports []string
	body := importStatement.ReplaceAllStringFunc(string(result.OutputFiles[0].Contents), func(statement string) string {
		if strings.Contains(statement, `"`+sdkPackage+`/`) {
			ofSDK = append(ofSDK, statement)
		} else {
			imports = append(imports, statement)
		}
		return strings.Repeat("\n", strings.Count(statement, "\n"))
	})
	return body + strings.Join(append(ofSDK, imports...), "\n"), nil
}

func isPackage(path, sdk string) bool {
	return strings.HasPrefix(path, sdk+string(filepath.Separator)) || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "node_modules")
}

// explain words esbuild's errors as a compiler does, and replaces advice that does not hold here.
func explain(messages []api.Message) error {
	const shown = 10
	var lines []string
	for _, m := range messages[:min(len(messages), shown)] {
		name, unresolved := strings.CutPrefix(m.Text, "Could not resolve ")
		switch builtIn := slices.ContainsFunc(m.Notes, func(n api.Note) bool { return strings.Contains(n.Text, "built into node") }); {
		case name == `"./"`:
			return errors.New(`it has no entry point; name one as "main" in package.json, or add index.js or index.ts`)
		case unresolved && (builtIn || strings.HasPrefix(name, `"node:`)):
			m.Text = "it imports " + name + ", a part of Node.js; a plugin has no files, sockets or processes of its own"
		case strings.Contains(m.Text, `".node" files`):
			m.Text = "it imports a native addon, which cannot run in the sandbox"
		}
		if l := m.Location; l != nil {
			m.Text = fmt.Sprintf("%s:%d:%d: %s", l.File, l.Line, l.Column+1, m.Text)
		}
		lines = append(lines, m.Text)
	}
	if len(messages) > shown {
		lines = append(lines, fmt.Sprintf("and %d more errors", len(messages)-shown))
	}
	return errors.New(strings.Join(lines, "\n"))
}
