"""Is a converted dataset what its raw recording holds, and if not, why?"""
