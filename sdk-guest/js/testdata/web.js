// Uses of the web's APIs. A guest must give the same answer to each as Node does.

const encode = (text) => new TextEncoder().encode(text);
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
/** The name of what is thrown. */
const thrownBy = (fn) =>
  Promise.resolve()
    .then(fn)
    .then(
      () => "nothing",
      (error) => error.name,
    );

const describeForm = (form) =>
  Promise.all(
    [...form].map(async ([name, value]) =>
      typeof value === "string" ? [name, value] : [name, value.name, value.type, hex(await value.arrayBuffer())],
    ),
  );

function sampleForm() {
  const form = new FormData();
  form.append("text", "one\ntwo 🙂 \ud83d");
  form.append('a "quoted"\r\nname; filename="x"', "");
  form.append("file", new File([new Uint8Array([0, 255, 13, 10, 45, 45])], 'é "1".bin', { type: "image/PNG" }));
  form.append("blob", new Blob(["plain"]));
  form.append("text", new Blob([]), "empty.txt");
  return form;
}

export const cases = {
  async redirect(origin) {
    const responses = [
      await fetch(`${origin}/moved`),
      await fetch(`${origin}/final?q=1#part`),
      await fetch(`${origin}/moved`, { redirect: "manual" }),
    ];
    return [...responses, responses[0].clone(), new Response("")].map(({ url, redirected, status }) => [
      url,
      redirected,
      status,
    ]);
  },
  encodeInto: () =>
    ["aé€🙂\ud83dz", "\ufeff🙂", ""].flatMap((text) =>
      Array.from({ length: 16 }, (_, size) => {
        const buffer = new Uint8Array(size + 2);
        const { read, written } = new TextEncoder().encodeInto(text, buffer.subarray(1, size + 1));
        return [read, written, hex(buffer)];
      }),
    ),
  async encoderStream() {
    const stream = ReadableStream.from(["a\ud83d", "\ude42", "\ud83d"]).pipeThrough(new TextEncoderStream());
    return hex(await new Response(stream).arrayBuffer());
  },
  async blob() {
    const bytes = encode("xyz");
    const blob = new Blob(["é", bytes.subarray(1), new Blob(["!"]), bytes.buffer, 7], { type: "Text/Plain" });
    bytes.fill(0);
    new Uint8Array(await blob.arrayBuffer()).fill(0);
    const file = new File([blob], "a.txt", { lastModified: 5 });
    return [
      [
        blob.size,
        blob.type,
        String(blob),
        await blob.text(),
        await blob.slice(2, -1).text(),
        blob.slice(-2, 99, "A/B").type,
      ],
      [
        await new Response(blob.stream()).text(),
        new Blob([], { type: "a\r\nb" }).type,
        await thrownBy(() => new Blob("text")),
      ],
      [file.name, file.lastModified, file.size, file.type, file instanceof Blob, String(file)],
    ];
  },
  async blobAsBody(origin) {
    const response = await fetch(`${origin}/echo`, {
      method: "POST",
      body: new Blob([new Uint8Array([0, 200])], { type: "a/b" }),
    });
    const blob = await response.blob();
    return [blob.type, hex(await blob.arrayBuffer())];
  },
  async form() {
    const form = sampleForm();
    form.set("text", 5);
    form.set("last", "z");
    form.delete("blob");
    return [await describeForm(form), [...form.keys()], form.get("absent"), form.has("file"), form.getAll("text")];
  },
  formAsServerReadsIt: async (origin) => (await fetch(`${origin}/form`, { method: "POST", body: sampleForm() })).json(),
  formRoundTrip: async (origin) =>
    describeForm(await (await fetch(`${origin}/echo`, { method: "POST", body: sampleForm() })).formData()),
  formFromServer: async (origin) => describeForm(await (await fetch(`${origin}/multipart`)).formData()),
  formInURLEncoding: async () => describeForm(await new Response(new URLSearchParams({ a: "b c", é: "&" })).formData()),
  notAForm: () =>
    Promise.all(
      ["text/plain", "multipart/form-data; boundary=b"].map((type) =>
        thrownBy(() => new Response("--b\r\n", { headers: { "content-type": type } }).formData()),
      ),
    ),
  digests: () =>
    Promise.all(
      ["SHA-1", "sha-256", { name: "SHA-384" }, "SHA-512"].map(async (name) =>
        hex(await crypto.subtle.digest(name, encode("..abc").subarray(2))),
      ),
    ),
  hmac: () =>
    Promise.all(
      ["SHA-1", "SHA-256", "SHA-384", "SHA-512"].map(async (hash) => {
        const key = await crypto.subtle.importKey("raw", encode("key".repeat(50)), { name: "HMAC", hash }, true, [
          "sign",
          "verify",
        ]);
        const signature = await crypto.subtle.sign("HMAC", key, encode("text"));
        const webKey = await crypto.subtle.exportKey("jwk", key);
        const again = await crypto.subtle.importKey("jwk", webKey, { name: "HMAC", hash }, false, ["verify"]);
        const verify = (bytes, text) => crypto.subtle.verify({ name: "HMAC" }, again, bytes, encode(text));
        const generated = await crypto.subtle.generateKey({ name: "HMAC", hash }, true, ["sign"]);
        return [
          [hex(signature), webKey, key.algorithm, key.type, generated.algorithm],
          [
            await verify(signature, "text"),
            await verify(signature, "other"),
            await verify(signature.slice(0, 8), "text"),
            await verify(new Uint8Array(), "text"),
          ],
          [
            await thrownBy(() => crypto.subtle.sign("HMAC", again, encode("text"))),
            await thrownBy(() => crypto.subtle.digest("MD5", encode(""))),
            await thrownBy(() => crypto.subtle.digest(hash, "text")),
          ],
        ];
      }),
    ),
  async halfAnEmojiInARequest(origin) {
    const half = "abc🙂".slice(0, 4);
    const response = await fetch(`${origin}/echo?${half}`, { method: "POST", body: half });
    const address = new URL(`${origin}/${half}`);
    address.searchParams.set(half, half);
    return [response.url, await response.text(), address.href, String(new URLSearchParams({ half }))];
  },
  order() {
    const words = [
      "b",
      "A",
      "a",
      "B",
      "é",
      "e",
      "E",
      "è",
      "ez",
      "Zoë",
      "zoo",
      "_x",
      "-x",
      "x 1",
      "x10",
      "x9",
      "x09",
      "",
      "~",
      "ß",
      "ss",
      "st",
      "øl",
      "ol",
      "om",
      "æ",
      "ad",
      "af",
      "Łódź",
      "côte",
      "coté",
      "a.b",
      "a:b",
    ];
    const options = [
      undefined,
      { numeric: true },
      { sensitivity: "base" },
      { sensitivity: "accent" },
      { sensitivity: "case" },
    ];
    return options.map((option) =>
      words.map((a) => `${a} ${words.map((b) => "<=>"[a.localeCompare(b, option && "en", option) + 1]).join("")}`),
    );
  },
  async clones() {
    const cycle = {
      when: new Date(0),
      sets: new Map([[1, new Set([2n])]]),
      bytes: new Uint8Array([1, 2, 3]).subarray(1),
      error: new RangeError("x"),
    };
    cycle.self = cycle;
    const { blob, file, copy } = structuredClone({
      blob: new Blob(["abc"], { type: "text/x" }),
      file: new File(["d"], "d.txt"),
      copy: cycle,
    });
    const refusal = (value) => {
      try {
        return structuredClone(value);
      } catch (error) {
        return error.name;
      }
    };
    const copied = [
      copy.self === copy,
      copy.when.toISOString(),
      copy.sets.get(1).has(2n),
      [...copy.bytes],
      copy.error instanceof RangeError,
    ];
    return [await blob.text(), blob.type, await file.text(), copied, refusal(() => {})];
  },
  async headers() {
    const headers = new Headers({
      "X-Count": 5,
      Accept: " a ",
      "Set-Cookie": "a=1; Expires=Sun, 06 Nov 2044 08:49:37 GMT",
    });
    headers.append("accept", "b");
    headers.append("set-cookie", "b=2");
    const copy = new Headers(headers);
    copy.delete("ACCEPT");
    copy.set("x-count", "6");
    const mistakes = [() => copy.get("a b"), () => copy.set("a", "b\nc")].map(thrownBy);
    const fromMap = new Headers(new Map([["A", "1"]]));
    return [[...headers], [...copy.values()], [...fromMap.keys()], copy.get("accept"), await Promise.all(mistakes)];
  },
  casing: () => ["İi ß".toLocaleUpperCase("de"), "İI".toLocaleLowerCase()],
};

/** What Node can do and a guest cannot, and so must refuse. */
export const refused = {
  swedishOrder: () => "ä".localeCompare("z", "sv"),
  cyrillicOrder: () => "я".localeCompare("ё", "en"),
  ignoredOption: () => "a".localeCompare("b", undefined, { ignorePunctuation: true }),
  turkishUpperCase: () => "i".toLocaleUpperCase("tr"),
  turkishLowerCase: () => "I".toLocaleLowerCase(["tr-TR"]),
  clonedForm: () => structuredClone(new FormData()),
  cipher: () => crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]),
  hiddenUseOfIntl: () => new Date()[["to", "Locale", "String"].join("")](),
};
