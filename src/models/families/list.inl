// The registry: one line for each family, in the order that people see.
BENTHIC_FAMILY(llama)
BENTHIC_FAMILY(qwen2)
BENTHIC_FAMILY(qwen3)
BENTHIC_FAMILY(qwen3moe)
BENTHIC_FAMILY(gemma3)
BENTHIC_FAMILY(qwen35)
BENTHIC_FAMILY(qwen35moe)
BENTHIC_FAMILY(qwen4exp)
