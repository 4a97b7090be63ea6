"""The surroundings of the accelerator as RTL, so that Verilator and the Amaranth simulator count the same cycles."""
