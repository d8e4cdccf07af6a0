// Runs a program that was linked with wasm.c.
import { readFileSync } from "node:fs";

const write = (data, bytes) => process.stdout.write(new Uint8Array(exports.memory.buffer, data, bytes).slice());
const { exports } = (await WebAssembly.instantiate(readFileSync(process.argv[2]), { host: { write } })).instance;
process.exitCode = exports.start();
