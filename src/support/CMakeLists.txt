warpmat_part(support USES fmt::fmt-header-only)
