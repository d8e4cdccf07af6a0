/* Arm's MPS2 board with the image AN386. The stack comes first in RAM, so that an overflow is a fault. */
MEMORY {
  flash (rx) : ORIGIN = 0, LENGTH = 4M
  ram (rw) : ORIGIN = 0x21000000, LENGTH = ram_bytes
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .stack (NOLOAD) : { ram_start = .; . += stack_bytes; stack_top = .; } > ram
  .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
  .bss (NOLOAD) : { *(.bss*) zeros_end = .; } > ram
  data_image = LOADADDR(.data);
  /DISCARD/ : { *(.ARM.exidx*) }
}
