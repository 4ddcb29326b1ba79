// What the build and the engine's glue provide.

/** Calls the glue's function of that index in `$build.calls`. */
declare function $host(index: number, value: unknown): any;
/** `places` is JSON, which is parsed only if something is thrown. */
declare const $build: { calls: string[]; places: string };

declare module "core-js/*";
/** Defines Intl. The build adds it if the bundle needs it. */
declare const $intl: (() => void) | undefined;
declare function require(module: string): void;
declare module "@formatjs/*";
