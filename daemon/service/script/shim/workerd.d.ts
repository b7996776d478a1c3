// What the shim uses of workerd and V8, and TypeScript's libraries lack.

interface ExecutionContext {
  waitUntil(promise: unknown): void;
  sandbox?: object;
}

interface ReadableStreamBYOBReader {
  readAtLeast(length: number, view: Uint8Array): Promise<{ value: Uint8Array<ArrayBuffer> }>;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array<ArrayBuffer>;
}

interface Uint8Array {
  toBase64(): string;
}

declare namespace WebAssembly {
  const Suspending: new (call: Function) => Function;
  function promising(call: unknown): (...values: unknown[]) => Promise<any>;
}
