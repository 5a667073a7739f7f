"""Times benthic beside llama.cpp and ik_llama.cpp. docs/measuring.md describes the method."""
