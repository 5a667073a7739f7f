benthic_layer(models USES formats LINKS $<TARGET_NAME_IF_EXISTS:benthic_compute> $<TARGET_NAME_IF_EXISTS:benthic_memory>)
