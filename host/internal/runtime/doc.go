// Package runtime defines how the host runs a plugin's code, whatever language the code is in.
//
// The runtime area guarantees that a hostile plugin harms only itself. A guest reaches the outside world only through
// the [Operations] function that its caller passes in. It stays within its [Limits], and when it crashes or passes a limit,
// only its own call fails. The area moves bytes in and out: it knows nothing of the bus, grants or retries.
//
// The packages are:
//
//   - runtime: the [Runtime], [Module] and [Instance] interfaces, and the [Log] for a guest's output.
//   - runtime/wasm: the WebAssembly runtime, built on the Extism SDK and wazero.
//   - runtime/wasm/wasmedit: reads and rewrites Wasm modules without running them, above all to add metering.
//   - runtime/testruntime: guests that are Go functions, for tests. It is also the shortest example of a runtime.
//
// A second runtime, such as a confined Python process, has to guarantee the same:
//
//   - Load runs none of the plugin's code.
//   - A guest has no files, sockets or environment variables of the host's, and cannot see another instance.
//   - Each operation goes to the Operations of the call in progress, one at a time. Between calls, the guest does nothing.
//   - Call returns promptly when its context ends or a limit is passed, even if the guest does not cooperate.
//   - An output over abi.MaxPayloadBytes fails the call, and all that a guest prints goes through its Log.
//   - Only a released instance is evicted, and a lack of shared memory is reported as [ErrNoMemory].
//   - Close frees all that the instance held, processes included.
//
// The runtime area may import: config.
package runtime
