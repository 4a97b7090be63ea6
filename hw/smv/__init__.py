"""The SMV accelerator: its configuration, command set, register map and RTL."""
