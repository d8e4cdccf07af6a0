// Calls the library that Ingot made. digits.h, beside it, declares these functions.

const ALIGNMENT = 64;
const PAGE_BYTES = 65536;
const PIXELS = 8 * 8;
const DIGITS = 10;

/** Gives a function from 8 × 8 pixels, each from 0 to 1, to the probabilities of the ten digits. */
export async function loadClassifier(url) {
  const { instance } = await WebAssembly.instantiateStreaming(fetch(url));
  const { memory, __heap_base, digits_workspace_bytes, digits_run } = instance.exports;

  // The library allocates nothing, so all memory from __heap_base on is the caller's.
  let end = __heap_base.value;
  const take = (bytes) => {
    const address = Math.ceil(end / ALIGNMENT) * ALIGNMENT;
    end = address + bytes;
    return address;
  };
  const input = take(PIXELS * Float32Array.BYTES_PER_ELEMENT);
  const output = take(DIGITS * Float32Array.BYTES_PER_ELEMENT);
  const workspace = take(digits_workspace_bytes(1));
  memory.grow(Math.ceil((end - memory.buffer.byteLength) / PAGE_BYTES));

  return (pixels) => {
    new Float32Array(memory.buffer, input, PIXELS).set(pixels);
    const status = digits_run(input, output, workspace);
    if (status !== 0) throw new Error(`the model failed with status ${status}`);
    return Array.from(new Float32Array(memory.buffer, output, DIGITS));
  };
}
